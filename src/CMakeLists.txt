# The prelude is compiled in as a list of bytes.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS script/prelude.js)
file(READ script/prelude.js prelude HEX)
string(REGEX REPLACE "(..)" "'\\\\x\\1'," prelude "${prelude}")
file(CONFIGURE OUTPUT prelude.js.inc CONTENT "${prelude}\n")

file(GLOB sources CONFIGURE_DEPENDS */*.c)
list(FILTER sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(akis_core STATIC ${sources})
target_include_directories(akis_core PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(akis_core PUBLIC AKIS_VERSION="${PROJECT_VERSION}")
target_compile_options(akis_core PRIVATE ${STRICT_WARNINGS})
target_link_libraries(akis_core PUBLIC aw-sqlite aw deps::yyjson PRIVATE deps::quickjs-ng deps::crypto)

add_executable(akis cli/main.c)
target_compile_options(akis PRIVATE ${STRICT_WARNINGS})
target_link_libraries(akis PRIVATE akis_core)
set_target_properties(akis PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
