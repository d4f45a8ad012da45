#pragma once

#include "caffe/util/io.hpp"

namespace caffe {

// These upgrade a message to the current syntax. They throw on failure, and `file` names the
// message in the error.
bool UpgradeNetAsNeeded(const string& file, NetParameter* param);
bool UpgradeSolverAsNeeded(const string& file, SolverParameter* param);

// These read a message from a file, and upgrade it.
void ReadNetParamsFromTextFileOrDie(const string& file, NetParameter* param);
void ReadNetParamsFromBinaryFileOrDie(const string& file, NetParameter* param);
void ReadSolverParamsFromTextFileOrDie(const string& file, SolverParameter* param);

}  // namespace caffe
