"""crema.dnn's blobFromImage and its kin, against OpenCV 4."""

import itertools
import unittest

import crema.dnn
import cv2
import numpy as np

from opencv_nets import RANDOM, OpenCVTest

MEAN = 104.1, 117.3, 123.7, 9


def picture(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


class ImagesTest(OpenCVTest):
    def check(self, function, *args, tolerance=0, **keywords):
        ours, theirs = (getattr(dnn, function)(*args, **keywords) for dnn in (crema.dnn, cv2.dnn))
        self.assert_same(ours, theirs, tolerance)

    def test_bytes_are_resized_and_cropped_bit_for_bit(self):
        sides = RANDOM.integers(1, 70, (60, 4)).tolist()
        sides += [[48, 64, 32, 24], [47, 64, 32, 23], [48, 63, 21, 16], [100, 20, 20, 101]]
        for (height, width, *size), channels, crop in itertools.product(sides, (1, 3, 4), (0, 1)):
            with self.subTest(height=height, width=width, size=size, channels=channels, crop=crop):
                image = picture(height, width, channels)
                self.check("blobFromImage", image, 1 / 255, size, MEAN, True, crop)

    def test_other_types_are_resized_as_floats(self):
        for dtype, crop in itertools.product((np.float32, np.float64), (False, True)):
            image = (picture(31, 45, 3) / 255).astype(dtype)
            self.check("blobFromImage", image, size=(20, 50), crop=crop, tolerance=1e-5)
        self.check("blobFromImage", picture(5, 6, 3).astype(np.uint16) * 200, 0.5)

    def test_the_forms_of_each_argument(self):
        colour, grey = picture(9, 12, 3), picture(9, 12)
        options = [{}, {"size": (0, 0)}, {"mean": 127.5}, {"mean": [1, 2]}, {"scalefactor": None}]
        options += [{"swapRB": True, "mean": MEAN[:3]}, {"ddepth": cv2.CV_8U, "size": (5, 7)}]
        for image, keywords in itertools.product((colour, grey, colour[::2, ::-1]), options):
            with self.subTest(shape=image.shape, **keywords):
                self.check("blobFromImage", image, **keywords)

    def test_batches(self):
        images = [picture(9, 12, 3), picture(20, 7, 3)]
        self.check("blobFromImages", images)
        self.check("blobFromImages", images, 2, (8, 6), MEAN, swapRB=True, crop=True)
        self.check("blobFromImages", picture(3, 5, 6))
        for channels in 1, 3:
            self.check("imagesFromBlob", picture(2, channels, 4, 5).astype(np.float32))

    def test_what_opencv_refuses_is_refused(self):
        image = picture(4, 4, 3)
        calls = [
            (None,),
            (image[..., :2],),
            (image[None],),
            (image, 1, (0, 3)),
            (image, 1, (2.0, 2)),
        ]
        calls += [(image, 1, None, (1,) * 5), (image, 2, None, 0, 0, 0, cv2.CV_8U)]
        for dnn, args in itertools.product((crema.dnn, cv2.dnn), calls):
            self.assertRaises(cv2.error, dnn.blobFromImage, *args)
        for dnn, images in itertools.product((crema.dnn, cv2.dnn), ([], [image, image[..., 0]])):
            self.assertRaises(cv2.error, dnn.blobFromImages, images)


if __name__ == "__main__":
    unittest.main()
