add_executable(aw-bench EXCLUDE_FROM_ALL libaw.c)
target_compile_options(aw-bench PRIVATE ${STRICT_WARNINGS})
target_link_libraries(aw-bench PRIVATE aw-sqlite aw)
set_target_properties(aw-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
