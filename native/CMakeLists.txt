cmake_minimum_required(VERSION 3.22)
project(coopcheck LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH root)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -B -m native.obtain
          "${CMAKE_CURRENT_BINARY_DIR}" ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES}
  WORKING_DIRECTORY "${root}"
  OUTPUT_VARIABLE folders
  COMMAND_ERROR_IS_FATAL ANY)
list(GET folders 0 vulkan_headers)
list(GET folders 1 kompute)

set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
execute_process(
  COMMAND "${Python_EXECUTABLE}" -B -m native.registry "${generated}"
  WORKING_DIRECTORY "${root}"
  COMMAND_ERROR_IS_FATAL ANY)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS
  describe.cpp device.cpp direct.cpp hooks.cpp instance.cpp module.cpp pipeline.cpp resources.cpp
  round_trip.cpp
  "${kompute}/Algorithm.cpp" "${kompute}/Sequence.cpp" "${kompute}/Tensor.cpp")
# vulkan.hpp dominates the compile time, so parse it once.
set_target_properties(_native PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_features(_native PRIVATE cxx_std_17)
target_include_directories(_native SYSTEM PRIVATE shim "${kompute}/include" "${vulkan_headers}")
target_compile_definitions(_native PRIVATE
  KOMPUTE_OPT_LOG_LEVEL_DISABLED=1
  NOMINMAX
  VK_NO_PROTOTYPES
  VULKAN_HPP_DISPATCH_LOADER_DYNAMIC=1
  VULKAN_HPP_NO_NODISCARD_WARNINGS)
if(MSVC)
  target_compile_options(_native PRIVATE /bigobj)
endif()
target_link_libraries(_native PRIVATE ${CMAKE_DL_LIBS})

add_subdirectory(interpreter)
add_subdirectory(layer)

if(NOT MSVC)
  # Vulkan's structures are meant to be left as zeros after the members that matter.
  set(warnings -Wall -Wextra -Wno-missing-field-initializers)
  if(SKBUILD_STATE STREQUAL "editable")  # a newer compiler's warning must not stop an installation
    list(APPEND warnings -Werror)
  endif()
  foreach(target _native _interpreter coopcheck_layer)
    target_compile_options(${target} PRIVATE ${warnings})
  endforeach()
endif()

option(COOPCHECK_SANITIZE "Build the interpreter and the layer with ASan and UBSan" OFF)
if(COOPCHECK_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  foreach(target _interpreter coopcheck_layer)
    target_compile_options(${target} PRIVATE ${sanitizers} -O1 -g1 -fno-omit-frame-pointer)
    target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
    target_link_options(${target} PRIVATE ${sanitizers})
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
      # Beside ASan, GCC's UBSan writes to its log file only if its runtime is private.
      target_link_options(${target} PRIVATE -static-libubsan LINKER:--exclude-libs,ALL)
    endif()
  endforeach()
endif()

install(TARGETS _native LIBRARY DESTINATION coopcheck)
install(FILES "${root}/cli.py" "${generated}/_registry.py" DESTINATION coopcheck)
install(FILES "${kompute}/../LICENSE" DESTINATION "${SKBUILD_METADATA_DIR}/licenses/kompute")
install(DIRECTORY "${generated}/licenses" DESTINATION "${SKBUILD_METADATA_DIR}")
if(NOT SKBUILD_STATE STREQUAL "editable")
  install(DIRECTORY "${root}/cases" "${root}/shaders" DESTINATION coopcheck/data)
endif()
