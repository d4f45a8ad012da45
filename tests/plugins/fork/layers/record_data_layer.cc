#include "caffe/layers/base_data_layer.hpp"
#include "caffe/util/db.hpp"

namespace caffe {

// A prefetching data layer, which reads every other record of a database.
template <typename Dtype>
class RecordDataLayer : public BasePrefetchingDataLayer<Dtype> {
 public:
  using Blobs = vector<Blob<Dtype>*>;

  explicit RecordDataLayer(const LayerParameter& param) : BasePrefetchingDataLayer<Dtype>(param) {}
  ~RecordDataLayer() override { this->StopInternalThread(); }
  const char* type() const override { return "RecordData"; }

  void DataLayerSetUp(const Blobs& /*bottom*/, const Blobs& top) override {
    const DataParameter& settings = this->layer_param_.data_param();
    database_.reset(db::GetDB(settings.backend()));
    database_->Open(settings.source(), db::READ);
    cursor_.reset(database_->NewCursor());
    vector<int> shape = this->data_transformer_->InferBlobShape(Current());
    this->transformed_data_.Reshape(shape);
    shape[0] = settings.batch_size();
    top[0]->Reshape(shape);
    top[1]->Reshape(vector<int>{shape[0]});
    for (auto& batch : this->prefetch_) {
      batch->data_.ReshapeLike(*top[0]);
      batch->label_.ReshapeLike(*top[1]);
    }
  }

 protected:
  void load_batch(Batch<Dtype>* batch) override {
    for (int n = 0; n < batch->data_.num(); ++n) {
      const Datum datum = Current();
      CHECK_GE(datum.label(), 0) << "in the record " << cursor_->key();
      this->transformed_data_.set_cpu_data(batch->data_.mutable_cpu_data() +
                                           batch->data_.offset(n));
      this->data_transformer_->Transform(datum, &this->transformed_data_);
      batch->label_.mutable_cpu_data()[n] = datum.label();
      for (int step = 0; step < 2; ++step) {
        cursor_->Next();
        if (!cursor_->valid()) cursor_->SeekToFirst();
      }
    }
  }

  Datum Current() {
    Datum datum;
    CHECK(datum.ParseFromString(cursor_->value()));
    return datum;
  }

  shared_ptr<db::DB> database_;
  shared_ptr<db::Cursor> cursor_;
};

INSTANTIATE_CLASS(RecordDataLayer);
REGISTER_LAYER_CLASS(RecordData);

}  // namespace caffe
