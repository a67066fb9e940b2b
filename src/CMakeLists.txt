# embed_javascript(PARAMETERS FILE...): adds the files to the table that script/js_web.c includes.
function(embed_javascript parameters)
  foreach(file IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    cmake_path(GET file STEM name)
    file(READ ${file} text HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" text "${text}")
    string(APPEND javascript_files "{\"${name}\", \"${parameters}\", \"${text}\"},\n")
  endforeach()
  set(javascript_files "${javascript_files}" PARENT_SCOPE)
endfunction()

file(GLOB web_files CONFIGURE_DEPENDS script/web/*.js)
embed_javascript("native" script/prelude.js)
embed_javascript("native, require, share, allowOverrides, ExactNumber" ${web_files})
file(CONFIGURE OUTPUT javascript_files.inc CONTENT "${javascript_files}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(akis_core STATIC ${sources})
target_include_directories(akis_core PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(akis_core PUBLIC AKIS_VERSION="${PROJECT_VERSION}")
target_compile_options(akis_core PRIVATE ${STRICT_WARNINGS})
target_link_libraries(akis_core PUBLIC aw-sqlite aw deps::yyjson
                      PRIVATE deps::quickjs-ng deps::crypto deps::pcre2)

add_executable(akis cli/main.c)
target_compile_options(akis PRIVATE ${STRICT_WARNINGS})
target_link_libraries(akis PRIVATE akis_core)
set_target_properties(akis PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                      ENABLE_EXPORTS ON) # For names in the watchdog's backtraces.
if(NOT AKIS_SANITIZE) # The sanitizers bring their own allocator.
  find_package(mimalloc 2 REQUIRED)
  target_link_libraries(akis PRIVATE -Wl,--no-as-needed mimalloc)
  set_target_properties(akis akis_core PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()
install(TARGETS akis)
