# Builds the layer and the interpreter from their own CMake files, without a Python for Windows.
cmake_minimum_required(VERSION 3.22)
project(coopcheck_windows LANGUAGES CXX)

cmake_path(SET root NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../..")
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
execute_process(
  COMMAND "${Python_EXECUTABLE}" -B -m native.registry "${generated}"
  WORKING_DIRECTORY "${root}"
  COMMAND_ERROR_IS_FATAL ANY)

# module.cpp is left out, since it needs Python's headers for Windows.
function(nanobind_add_module name)
  list(REMOVE_ITEM ARGN NB_SUPPRESS_WARNINGS NOMINSIZE module.cpp)
  add_library(${name} MODULE ${ARGN})
endfunction()

add_subdirectory("${root}/native/interpreter" interpreter)
add_subdirectory("${root}/native/layer" layer)

# The result is never run, so no time is spent on optimizing it.
foreach(target _interpreter coopcheck_layer)
  target_compile_options(${target} PRIVATE -O0 -Wa,-mbig-obj -Wall -Wextra -Werror
                                           -Wno-missing-field-initializers)
endforeach()
