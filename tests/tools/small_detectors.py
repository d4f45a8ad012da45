"""A tiny SSD and a tiny YOLO, and a project with scenes that they can learn."""

from annotated_files import AnnotatedTest

DATA = """\
layer { name: "data" type: "AnnotatedData" top: "data" top: "label" include { phase: TRAIN }
  data_param { source: "boxes" batch_size: 8 shuffle: true }
  transform_param { scale: 0.01 mirror: true
    resize_param { height: 16 width: 16 interp_mode: [LINEAR, AREA] }
    expand_param { prob: 0.5 max_expand_ratio: 1.1 }
    distort_param { brightness_prob: 0.5 brightness_delta: 9 } }
  annotated_data_param { batch_sampler { sampler { min_scale: 0.9 } max_sample: 1 } } }
layer { name: "data" type: "AnnotatedData" top: "data" top: "label" include { phase: TEST }
  data_param { source: "boxes" batch_size: 5 }
  transform_param { scale: 0.01 resize_param { height: 16 width: 16 } }
  annotated_data_param { label_map_file: "labelmap.prototxt" } }
"""
SSD = """\
layer { name: "loc" type: "Convolution" bottom: "data" top: "loc"
  convolution_param { num_output: 4 kernel_size: 8 stride: 8 } }
layer { name: "conf" type: "Convolution" bottom: "data" top: "conf"
  convolution_param { num_output: 3 kernel_size: 8 stride: 8 } }
layer { name: "l" type: "Permute" bottom: "loc" top: "l" permute_param { order: [0, 2, 3, 1] } }
layer { name: "c" type: "Permute" bottom: "conf" top: "c" permute_param { order: [0, 2, 3, 1] } }
layer { name: "priors" type: "PriorBox" bottom: "loc" bottom: "data" top: "priors"
  prior_box_param { min_size: 7 } }
layer { name: "loss" type: "MultiBoxLoss" bottom: ["l", "c", "priors", "label"] top: "loss"
  multibox_loss_param { num_classes: 3 code_type: CENTER_SIZE } }
layer { name: "p" type: "Softmax" bottom: "c" top: "p" softmax_param { axis: 3 }
  include { phase: TEST } }
layer { name: "out" type: "DetectionOutput" bottom: ["l", "p", "priors"] top: "out"
  include { phase: TEST }
  detection_output_param { num_classes: 3 code_type: CENTER_SIZE confidence_threshold: 0.01 } }
"""
YOLO = """\
layer { name: "head" type: "Convolution" bottom: "data" top: "head"
  convolution_param { num_output: 7 kernel_size: 8 stride: 8 } }
layer { name: "loss" type: "Yolov3" bottom: ["head", "label"] top: "loss" include { phase: TRAIN }
  yolov3_param { num_class: 2 num: 1 biases: [7, 7] mask: 0 anchors_scale: 8
    coord_scale: 0.1 thresh: 0.7 } }
layer { name: "out" type: "Yolov3DetectionOutput" bottom: "head" top: "out" include { phase: TEST }
  yolov3_detection_output_param { num_classes: 2 num_box: 1 biases: [7, 7] mask: 0 anchors_scale: 8
    mask_group_num: 1 } }
"""
EVALUATE = """\
layer { name: "eval" type: "DetectionEvaluate" bottom: ["out", "label"] top: "detection_eval"
  include { phase: TEST } detection_evaluate_param { num_classes: 3 } }
"""
TESTS = {
    "test_interval": 40,
    "test_iter": 4,
    "test_initialization": "false",
    "eval_type": '"detection"',
}


class ScenesTest(AnnotatedTest):
    def setUp(self):
        """Each image has a blue cat or a red dog in one quarter."""
        super().setUp()
        self.scenes = []
        for index in range(20):
            left, top, is_dog = 2 + 24 * (index % 2), 2 + 16 * (index // 2 % 2), index // 4 % 2
            image = self.noise(32, 48) // 8
            image[top : top + 12, left : left + 20, 2 * is_dog] = 220
            self.scenes.append((image, [(["cat", "dog"][is_dog], left, top, left + 20, top + 12)]))
        self.write_database(self.scenes, "--encode_type=jpg")
        self.write("net.prototxt", DATA + SSD + EVALUATE)
        self.write_solver(**TESTS, snapshot=15, display=10, base_lr=0.02)

    def write_yolo(self):
        data = DATA.replace("{ batch_sampler", "{ yolo_data_type: 1 batch_sampler")
        self.write("net.prototxt", data + YOLO + EVALUATE)
