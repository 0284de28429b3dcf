/* cudaGL.h has these only on Windows. Declared here too, they give every host the same bindings. */
#pragma once

#include <cuda.h>

#ifndef _WIN32
typedef void* HGPUNV;
CUresult cuWGLGetDevice(CUdevice* pDevice, HGPUNV hGpu);
typedef CUresult (*PFN_cuWGLGetDevice_v2020)(CUdevice_v1* pDevice, HGPUNV hGpu);
#endif
