// BLAS's own declarations, for the layers that call it. The others need only its transposes.
#pragma once

#if __has_include(<cblas.h>)
extern "C" {
#include <cblas.h>
}
#else
enum CBLAS_TRANSPOSE { CblasNoTrans = 111, CblasTrans = 112, CblasConjTrans = 113 };
#endif
