// Includes CBLAS, if it is installed, for layers that call it directly. Other layers need only
// CBLAS_TRANSPOSE.
#pragma once

#if __has_include(<cblas.h>)
extern "C" {
#include <cblas.h>
}
#else
enum CBLAS_TRANSPOSE { CblasNoTrans = 111, CblasTrans = 112, CblasConjTrans = 113 };
#endif
