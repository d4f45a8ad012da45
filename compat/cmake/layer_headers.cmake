# Writes Caffe's header for each built-in layer, and the five that had them all before 2016.

# Each further argument is a type, with its header's stem after a colon if that is not the type in
# lower case with underscores.
function(write_layer_headers base base_header)
  foreach(entry ${ARGN})
    string(REGEX REPLACE ":.*" "" type ${entry})
    string(REGEX REPLACE ".*:" "" stem ${entry})
    string(REGEX REPLACE "([a-z])([A-Z])" "\\1_\\2" stem ${stem})
    string(TOLOWER ${stem} stem)
    configure_file(cmake/built_in_layer.hpp.in ${generated}/caffe/layers/${stem}_layer.hpp @ONLY)
  endforeach()
endfunction()

write_layer_headers("detail::BuiltInLayer<Dtype, Layer<Dtype>>" layer.hpp
  ArgMax:argmax BatchNorm BatchReindex Bias Concat Crop DummyData Eltwise Embed Filter Flatten
  HDF5Data:hdf5_data HDF5Output:hdf5_output Im2col InnerProduct Input LRN LSTM MVN Parameter Pooling
  Reduction Reshape RNN Scale Silence Slice Softmax Split SPP Tile)
write_layer_headers("detail::BuiltInLayer<Dtype, Layer<Dtype>>" layers/loss_layer.hpp Accuracy)
write_layer_headers("detail::BuiltInLayer<Dtype, Layer<Dtype>>" layers/base_data_layer.hpp
  Data ImageData WindowData)
write_layer_headers("detail::BuiltInLayer<Dtype, NeuronLayer<Dtype>>" layers/neuron_layer.hpp
  AbsVal:absval BNLL Clip Dropout ELU Exp Log Power PReLU:prelu ReLU:relu Sigmoid Swish TanH:tanh
  Threshold)
write_layer_headers("detail::BuiltInLayer<Dtype, LossLayer<Dtype>>" layers/loss_layer.hpp
  ContrastiveLoss EuclideanLoss HingeLoss InfogainLoss MultinomialLogisticLoss
  SigmoidCrossEntropyLoss SoftmaxWithLoss:softmax_loss)
write_layer_headers("detail::BuiltInConvolution<Dtype, false>" layers/base_conv_layer.hpp
  Convolution:conv)
write_layer_headers("detail::BuiltInConvolution<Dtype, true>" layers/base_conv_layer.hpp
  Deconvolution:deconv)

# Each further argument is a layer's stem, or another such header. Layers that came later are left
# out, since sources of that time may define classes with their names.
function(write_umbrella name)
  list(TRANSFORM ARGN REPLACE "^([a-z0-9_]+)$" "layers/\\1_layer.hpp")
  list(TRANSFORM ARGN REPLACE ".+" "#include \"caffe/\\0\"\n")
  list(JOIN ARGN "" includes)
  file(CONFIGURE OUTPUT ${generated}/caffe/${name} CONTENT "#pragma once\n\n${includes}")
endfunction()

write_umbrella(neuron_layers.hpp absval bnll dropout exp log power prelu relu sigmoid tanh threshold)
write_umbrella(loss_layers.hpp neuron_layers.hpp accuracy contrastive_loss euclidean_loss hinge_loss
  infogain_loss multinomial_logistic_loss sigmoid_cross_entropy_loss softmax_loss)
write_umbrella(data_layers.hpp filler.hpp util/db.hpp data dummy_data hdf5_data hdf5_output image_data
  memory_data window_data)
write_umbrella(common_layers.hpp data_layers.hpp loss_layers.hpp argmax concat eltwise embed filter
  flatten inner_product mvn reduction reshape silence slice softmax split tile)
write_umbrella(vision_layers.hpp common_layers.hpp conv deconv im2col lrn pooling spp)

# Sources include these for the interface, which both kinds of database have.
write_umbrella(util/db_leveldb.hpp util/db.hpp)
write_umbrella(util/db_lmdb.hpp util/db.hpp)
