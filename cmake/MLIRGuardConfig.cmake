# What find_package(MLIRGuard) loads. `mlirguard --cmake-dir` prints this folder.
find_program(MLIRGUARD_EXECUTABLE mlirguard
  HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../../../bin"
  DOC "The mlirguard program")
if(NOT MLIRGUARD_EXECUTABLE)
  set(MLIRGuard_FOUND FALSE)
  set(MLIRGuard_NOT_FOUND_MESSAGE "mlirguard is not on the PATH; set MLIRGUARD_EXECUTABLE")
  return()
endif()
include("${CMAKE_CURRENT_LIST_DIR}/MLIRGuard.cmake")
