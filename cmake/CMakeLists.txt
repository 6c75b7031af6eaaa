# Builds the C runtime. `pip install` runs this through scikit-build-core.
cmake_minimum_required(VERSION 3.18)
project(mlirguard LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/../mlirguard/runtime/*.c")
add_library(mlirguard_runtime SHARED ${sources})
set_target_properties(mlirguard_runtime PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
# A fused multiply-add would skip a rounding that the module asks for.
target_compile_options(mlirguard_runtime PRIVATE -Wall -Wextra -ffp-contract=off -fno-strict-aliasing)
# A fortified longjmp refuses to go from one logical thread's stack to another's.
target_compile_options(mlirguard_runtime PRIVATE -U_FORTIFY_SOURCE)
# MLIR's runner libraries define the same names as we do.
target_link_options(mlirguard_runtime PRIVATE "LINKER:-Bsymbolic")
target_link_libraries(mlirguard_runtime PRIVATE Threads::Threads m)

install(TARGETS mlirguard_runtime LIBRARY DESTINATION mlirguard/runtime)
file(GLOB modules "${PROJECT_SOURCE_DIR}/MLIRGuard*.cmake")
install(FILES ${modules} DESTINATION mlirguard/cmake)
