# The driver, linked with llama.cpp's CPU backend. llama_build.py configures this.
cmake_minimum_required(VERSION 3.14)
project(driftcheck_llama C CXX)

set(CMAKE_BUILD_TYPE Release)
set(CMAKE_CXX_STANDARD 17)
# Without GGML_NATIVE, only CPU_FLAGS say which instructions the kernels use. OpenMP changes no result.
foreach(name BUILD_SHARED_LIBS GGML_OPENMP GGML_METAL GGML_BLAS GGML_SSE42 GGML_AVX GGML_AVX2 GGML_BMI2 GGML_FMA GGML_F16C)
    set(${name} OFF CACHE BOOL "")
endforeach()
add_subdirectory("${LLAMA_CPP}" llama.cpp EXCLUDE_FROM_ALL)
target_compile_options(ggml-cpu PRIVATE ${CPU_FLAGS})
# This part only lays out graphs, and takes most of the time to compile. The kernels keep their release flags.
target_compile_options(llama PRIVATE -O1)

add_executable(driver driver.cpp exact.cpp graph.cpp kernels.cpp session.cpp)
# The driver keeps to the calls that older source trees have too.
target_compile_options(driver PRIVATE -O2 -Wall -Wextra -Wno-deprecated-declarations)
target_compile_definitions(driver PRIVATE LLAMA_CPP_VERSION="${LLAMA_CPP_VERSION}")
target_include_directories(driver SYSTEM PRIVATE "${LLAMA_CPP}/vendor")
target_link_libraries(driver PRIVATE llama)
