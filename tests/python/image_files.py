"""Image files of the kinds that OpenCV reads and does not write."""

import itertools
import struct
import zlib

import numpy as np

RLE8, RLE4, MASKED = 1, 2, 3


def packed(values, bits):
    """Rows of values of up to 8 bits, each filled up to a whole byte."""
    each = np.unpackbits(values.astype("u1")[..., None], axis=-1)[..., 8 - bits :]
    return np.packbits(each.reshape(len(values), -1), axis=1)


def png(values, colour_type, bits=8, **chunks):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    header = struct.pack(">IIBBBBB", values.shape[1], len(values), bits, colour_type, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in packed(values, bits)))
    parts = {"IHDR": header, **chunks, "IDAT": rows, "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(k.encode(), body) for k, body in parts.items())


def bmp(size, bits, body, *, compression=0, table=b"", header=40, masks=()):
    """`table` is the palette. A negative height in `size` puts the top row first."""
    height, width = size
    if header == 12:
        info = struct.pack("<IHHHH", header, width, height, 1, bits)
    else:
        info = struct.pack(
            "<IiiHHI12xI4x", header, width, height, 1, bits, compression, len(table) // 4
        )
    info = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0") + table
    return b"BM" + struct.pack("<I4xI", 14 + len(info) + len(body), 14 + len(info)) + info + body


def bmp_rows(array):
    rows = [row.tobytes() for row in array]
    return b"".join(row + bytes(-len(row) % 4) for row in rows)


def bmp_runs(indices, bits):
    """Even rows are runs, and odd ones are plain values."""
    body = b""
    for y, row in enumerate(indices):
        if y % 2:
            values = packed(row[None], bits).tobytes()
            body += bytes([0, len(row)]) + values + bytes(len(values) % 2)
        else:
            for value, run in itertools.groupby(row.tolist()):
                body += bytes([len(list(run)), value * (17 if bits == 4 else 1)])
        body += b"\0\0"
    return body + b"\0\1"


def tiff(body, size, samples, bits, photometric, order="<", **more):
    """One strip or tile. Each of `more` is a tag's values, named by its number after a t."""
    tags = {
        256: [size[1]],
        257: [size[0]],
        258: [bits] * samples,
        262: [photometric],
        277: [samples],
    }
    tags |= {int(name[1:]): values for name, values in more.items()}
    tags |= {324: [8], 325: [len(body)]} if 322 in tags else {273: [8], 279: [len(body)]}
    body += bytes(len(body) % 2)
    entries = b""
    for tag, values in sorted(tags.items()):
        data = struct.pack(f"{order}{len(values)}H", *values)
        if len(data) > 4:
            data, body = struct.pack(f"{order}I", 8 + len(body)), body + data
        entries += struct.pack(f"{order}HHI4s", tag, 3, len(values), data)
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(body))
    return start + body + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


def jpeg_segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def exif(orientation):
    entry = struct.pack(">HHIH2x", 0x112, 3, 1, orientation)
    return jpeg_segment(0xE1, b"Exif\0\0MM\0*" + struct.pack(">IH", 8, 1) + entry + bytes(4))
