"""Images of every format, against OpenCV's pixels."""

import contextlib
import io
import re
import struct
import tempfile
import unittest
from pathlib import Path

import caffe
import cv2
import numpy as np
from caffe.proto import caffe_pb2

import image_files as files
from image_files import MASKED, RLE4, RLE8, bmp, bmp_rows, bmp_runs, packed, png, tiff

SIZE = (21, 35)
RANDOM = np.random.default_rng(0)
RGBA = RANDOM.integers(0, 256, (*SIZE, 4), np.uint8)
RGB, GREY = RGBA[..., :3].copy(), RGBA[..., 0].copy()
DEEP = RANDOM.integers(0, 1 << 16, (*SIZE, 3), np.uint16)
PALETTE = RANDOM.integers(0, 256, (256, 4), np.uint8)


def encoded(extension, pixels, *options):
    return cv2.imencode(extension, pixels, list(options))[1].tobytes()


def jpegs():
    for name, pixels in ("colour", RGB), ("grey", GREY):
        yield name, encoded(".jpg", pixels)
        yield f"progressive {name}", encoded(".jpg", pixels, cv2.IMWRITE_JPEG_PROGRESSIVE, 1)
    yield "restarts", encoded(".jpg", RGB, cv2.IMWRITE_JPEG_RST_INTERVAL, 1)
    for factors in 0x111111, 0x211111, 0x411111:
        yield hex(factors), encoded(".jpg", RGB, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factors)


def pngs():
    for pixels in GREY, RGB, RGBA, DEEP:
        yield f"{pixels.shape} {pixels.dtype}", encoded(".png", pixels)
    table = PALETTE[:16, :3].tobytes()
    yield "2 bits", png(GREY % 4, 0, 2)
    yield "grey and alpha", png(RGBA[..., :2], 4)
    yield "palette", png(GREY % 16, 3, 4, PLTE=table)
    yield "palette and alpha", png(GREY % 16, 3, 4, PLTE=table, tRNS=b"\0\x80")
    yield "a transparent colour", png(RGB, 2, tRNS=RGB[0, 0].astype(">u2").tobytes())
    yield "a transparent grey", png(GREY, 0, tRNS=b"\0\7")


def bmps():
    for pixels in GREY, RGB, RGBA:
        yield str(pixels.shape), encoded(".bmp", pixels)
    for bits in 1, 4, 8:
        indices, table = GREY >> (8 - bits), PALETTE[: 1 << bits].tobytes()
        rows = bmp_rows(packed(indices, bits))
        yield f"{bits} bits", bmp(SIZE, bits, rows, table=table)
        yield f"{bits} bits, version 5", bmp(SIZE, bits, rows, table=table, header=124)
        if bits > 1:
            runs, kind = bmp_runs(indices // 3, bits), RLE4 if bits == 4 else RLE8
            yield f"runs of {bits} bits", bmp(SIZE, bits, runs, compression=kind, table=table)
    jumps = b"\3\7\0\2\4\2\2\5\0\0\1\6\0\1"
    yield "jumps", bmp(SIZE, 8, jumps, compression=RLE8, table=PALETTE.tobytes())
    yield "top down", bmp((-SIZE[0], SIZE[1]), 24, bmp_rows(RGB))
    yield "32 bits", bmp(SIZE, 32, bmp_rows(RGBA))
    words = bmp_rows(DEEP[..., 0])
    yield "16 bits", bmp(SIZE, 16, words)
    for masks in (0x7C00, 0x3E0, 0x1F), (0xF800, 0x7E0, 0x1F):
        yield f"masks {masks}", bmp(SIZE, 16, words, compression=MASKED, masks=masks)
    for header, masks in (
        (40, (0xFF0000, 0xFF00, 0xFF)),
        (108, (0xFF << 24, 0xFF0000, 0xFF00, 0xFF)),
    ):
        pixels = bmp_rows(RGBA)
        yield (
            f"masks {masks}",
            bmp(SIZE, 32, pixels, compression=MASKED, masks=masks, header=header),
        )


def tiffs():
    for pixels in GREY, RGB, RGBA, DEEP, DEEP[..., 0]:
        for compression in 1, 5, 8, 32773:  # None, LZW, deflate and PackBits.
            yield (
                f"{pixels.shape} {pixels.dtype} {compression}",
                encoded(".tif", pixels, cv2.IMWRITE_TIFF_COMPRESSION, compression),
            )
    yield (
        "JPEG",
        encoded(".tif", RGB, cv2.IMWRITE_TIFF_COMPRESSION, 7, cv2.IMWRITE_TIFF_ROWSPERSTRIP, 16),
    )
    yield "big-endian", tiff(DEEP.tobytes(), SIZE, 3, 16, 2, ">")
    yield "white is 0", tiff(packed(GREY % 2, 1).tobytes(), SIZE, 1, 1, 0)
    yield "palette", tiff(GREY.tobytes(), SIZE, 1, 8, 3, t320=DEEP.ravel()[:768].tolist())
    yield "inks", tiff(RGBA.tobytes(), SIZE, 4, 8, 5)
    yield "straight alpha", tiff(RGBA.tobytes(), SIZE, 4, 8, 2, t338=[2])
    yield "grey and alpha", tiff(RGBA[..., :2].tobytes(), SIZE, 2, 8, 1, t338=[2])
    tile = np.pad(RGB, [(0, 32 - SIZE[0]), (0, 64 - SIZE[1]), (0, 0)])
    yield "tiled", tiff(tile.tobytes(), SIZE, 3, 8, 2, t322=[64], t323=[32])
    for orientation in range(2, 9):
        yield f"orientation {orientation}", tiff(RGB.tobytes(), SIZE, 3, 8, 2, t274=[orientation])


def webps():
    for pixels in GREY, RGB, RGBA:
        for quality in 80, 101:  # Over 100 is lossless.
            yield (
                f"{pixels.shape} {quality}",
                encoded(".webp", pixels, cv2.IMWRITE_WEBP_QUALITY, quality),
            )


def netpbms():
    kinds = [
        (".pbm", GREY % 2),
        (".pgm", GREY),
        (".ppm", RGB),
        (".pgm", DEEP[..., 0]),
        (".ppm", DEEP),
    ]
    for extension, pixels in kinds:
        for binary in 0, 1:
            yield (
                f"{extension} {pixels.dtype} {binary}",
                encoded(extension, pixels, cv2.IMWRITE_PXM_BINARY, binary),
            )
    yield "text up to 100", b"P2 # a comment\n3 1\n100\n0 33 100\n"
    yield "binary up to 100", b"P5\n# a comment\n3 1 100\n\0\x21\x64"
    yield "10 bits", b"P5 2 1 1023\n\3\xff\1\0"


def every_file():
    for kind in jpegs, pngs, bmps, tiffs, webps, netpbms:
        for name, data in kind():
            yield f"{kind.__name__}: {name}", data


class ImageFormatsTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        Path("list").write_text("image 0\n")

    def listed(self, data, is_colour=True):
        """What ImageData gives, with the channels last."""
        Path("image").write_bytes(data)
        Path("net").write_text(
            'layer { name: "in" type: "ImageData" top: "data" image_data_param '
            f'{{ source: "list" batch_size: 1 is_color: {str(is_colour).lower()} }} }}'
        )
        return caffe.Net("net", caffe.TEST).forward()["data"][0].transpose(1, 2, 0)

    def stored(self, data):
        """What an encoded record gives, with the channels last."""
        return caffe.io.datum_to_array(caffe_pb2.Datum(data=data, encoded=True)).transpose(1, 2, 0)

    def in_opencv(self, data, mode):
        return np.atleast_3d(cv2.imdecode(np.frombuffer(data, np.uint8), mode))

    def assert_damaged(self, data):
        with self.assertRaisesRegex(Exception, "is a damaged"):
            self.stored(data)

    def test_grey_and_colour_pixels_are_opencvs(self):
        for name, data in every_file():
            for mode in cv2.IMREAD_GRAYSCALE, cv2.IMREAD_COLOR:
                with self.subTest(name, mode=mode):
                    got, want = self.listed(data, bool(mode)), self.in_opencv(data, mode)
                    # In making grey of a BMP that has an alpha mask, OpenCV alone rounds down.
                    rounds_down = (
                        not mode and data[:2] == b"BM" and data[14] > 40 and data[28] == 32
                    )
                    np.testing.assert_allclose(got, want.astype("f4"), 0, rounds_down, strict=True)

    def test_a_record_keeps_its_channels_as_in_opencv(self):
        for name, data in every_file():
            want = self.in_opencv(data, cv2.IMREAD_UNCHANGED)
            if want.dtype == np.uint8:  # Caffe refuses the others.
                with self.subTest(name):
                    np.testing.assert_array_equal(self.stored(data), want, strict=True)

    def test_an_os2_bitmap_keeps_its_colours(self):
        """OpenCV takes these for grey unless it is asked for colour."""
        table = PALETTE[:, :3].tobytes()
        for data in (
            bmp(SIZE, 24, bmp_rows(RGB), header=12),
            bmp(SIZE, 8, bmp_rows(GREY), header=12, table=table),
        ):
            np.testing.assert_array_equal(self.stored(data), self.in_opencv(data, cv2.IMREAD_COLOR))

    def test_load_image_drops_alpha(self):
        got = caffe.io.load_image(io.BytesIO(encoded(".png", RGBA)))
        np.testing.assert_allclose(255 * got, RGB[..., ::-1], atol=1e-4)

    def test_a_file_that_is_cut_short_is_refused(self):
        for name, data in every_file():
            if len(data) > 100:
                with self.subTest(name):
                    self.assert_damaged(data[: len(data) * 2 // 3])

    def test_a_tiff_that_has_lost_its_palette_is_not_taken_for_grey(self):
        data = dict(tiffs())["palette"]
        entry = data.rindex(struct.pack("<HHI", 320, 3, 768)) + 8
        self.assert_damaged(data[:entry] + struct.pack("<I", len(data)) + data[entry + 4 :])

    def test_a_jpeg_reads_if_it_has_lost_only_its_end_marker(self):
        for name, whole in jpegs():
            # The stray bytes bring a harmless warning before any other.
            data = whole.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1)
            with self.subTest(name):
                for size in len(data) - 2, len(data) - 1, len(data):
                    np.testing.assert_array_equal(self.stored(data[:size]), self.stored(whole))
                for size in range(3, len(data) - 2):
                    self.assert_damaged(data[:size])
                self.assert_damaged(data[: len(data) - 40] + b"\xff\xd9")
                self.assert_damaged(data[: len(data) - 40] + bytes(4000))

    def test_a_jpeg_that_has_lost_a_part_between_restarts_is_refused(self):
        data = dict(jpegs())["restarts"]
        self.assert_damaged(re.sub(b"\xff\xd1.*?(?=\xff\xd2)", b"", data, flags=re.DOTALL))

    def test_an_exif_orientation_is_found_wherever_it_is(self):
        plain, turn = encoded(".jpg", RGB), files.exif(6)
        want = self.in_opencv(plain[:2] + turn + plain[2:], cv2.IMREAD_COLOR)
        self.assertEqual(want.shape[:2], SIZE[::-1])
        xmp = files.jpeg_segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0")
        profile = files.jpeg_segment(0xE2, bytes(60000))
        for at in 2, plain.index(b"\xff\xc0"), plain.index(b"\xff\xda"), len(plain) - 2:
            for before in b"", xmp, 2 * profile:
                got = self.listed(plain[:at] + before + turn + plain[at:])
                np.testing.assert_array_equal(got, want)

    def test_kinds_that_have_no_bytes_to_give_are_named(self):
        with self.assertRaisesRegex(Exception, "a kind of TIFF.*32-bit"):
            self.stored(encoded(".tif", GREY.astype("f4")))
        with self.assertRaisesRegex(Exception, "past the limit"):
            self.stored(tiff(b"\0", (60000, 60000), 1, 8, 1))


if __name__ == "__main__":
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    unittest.main()
