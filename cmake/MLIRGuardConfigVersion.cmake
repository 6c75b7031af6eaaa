# Answers find_package(MLIRGuard <version>). A release keeps all that earlier ones offered.
# The version stands beside this folder in an install, and under mlirguard/ in a checkout.
file(GLOB _mlirguard_file "${CMAKE_CURRENT_LIST_DIR}/../_version.py"
  "${CMAKE_CURRENT_LIST_DIR}/../mlirguard/_version.py")
file(STRINGS "${_mlirguard_file}" _mlirguard_line REGEX "^__version__")
string(REGEX MATCH "[0-9]+(\\.[0-9]+)*" PACKAGE_VERSION "${_mlirguard_line}")

set(PACKAGE_VERSION_COMPATIBLE TRUE)
if(PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE FALSE)
elseif(PACKAGE_FIND_VERSION_RANGE)
  if(PACKAGE_VERSION VERSION_GREATER PACKAGE_FIND_VERSION_MAX OR
     (PACKAGE_FIND_VERSION_RANGE_MAX STREQUAL "EXCLUDE" AND PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION_MAX))
    set(PACKAGE_VERSION_COMPATIBLE FALSE)
  endif()
elseif(PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
