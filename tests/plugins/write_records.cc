// write_records BACKEND DATABASE IMAGE... stores the images at 8 by 8, every other one as a PNG.
#include <caffe/util/db.hpp>
#include <caffe/util/format.hpp>
#include <caffe/util/io.hpp>
#include <memory>

int main(int argc, char** argv) {
  const std::unique_ptr<caffe::db::DB> database(caffe::db::GetDB(argv[1]));
  database->Open(argv[2], caffe::db::NEW);
  std::unique_ptr<caffe::db::Transaction> transaction(database->NewTransaction());
  for (int i = 0; i < argc - 3; ++i) {
    caffe::Datum datum;
    CHECK(caffe::ReadImageToDatum(argv[i + 3], i % 3, 8, 8, true, i % 2 ? "png" : "", &datum));
    transaction->Put(caffe::format_int(i, 8), datum.SerializeAsString());
    if (i % 4 < 3) continue;
    transaction->Commit();
    transaction.reset(database->NewTransaction());
  }
  transaction->Commit();
}
