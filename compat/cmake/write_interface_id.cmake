# cmake -DFILES=... -DVERSION=... -DOUTPUT=... -P write_interface_id.cmake
set(hash "")
foreach(file ${FILES})
  file(SHA256 ${file} own)
  string(SHA256 hash "${hash}${own}")
endforeach()
string(SUBSTRING ${hash} 0 8 hash)
file(WRITE ${OUTPUT} "#pragma once\n\n#define CREMA_CAFFE_INTERFACE_ID \"${VERSION}+${hash}\"\n")
