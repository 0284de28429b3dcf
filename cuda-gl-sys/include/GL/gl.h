/* All that cudaGL.h needs of OpenGL, so that building needs no OpenGL headers. */
#pragma once

typedef unsigned int GLenum;
typedef unsigned int GLuint;
