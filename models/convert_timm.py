#!/usr/bin/env python3
"""The same as `zoo.py fetch`, but if there is no crema to check the weights, it only warns."""

import argparse

from zoo import add_fetch_arguments, fetch

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_fetch_arguments(parser)
    fetch(parser.parse_args(), must_check=False)
