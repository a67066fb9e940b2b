file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(akis_core STATIC ${sources})
target_include_directories(akis_core PUBLIC .)
target_compile_definitions(akis_core PUBLIC AKIS_VERSION="${PROJECT_VERSION}")
target_compile_options(akis_core PRIVATE ${STRICT_WARNINGS})
target_link_libraries(akis_core PUBLIC aw-postgres aw-sqlite aw deps::yyjson
                      PRIVATE deps::quickjs-ng deps::crypto deps::pcre2 deps::pq deps::sqlite)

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
