file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(aw STATIC ${sources})
target_include_directories(aw PUBLIC include)
target_compile_options(aw PRIVATE ${STRICT_WARNINGS})
target_link_libraries(aw PRIVATE deps::uv deps::llhttp deps::curl deps::sqlite Threads::Threads)

# Our stack switch keeps no shadow stack, so the program must not be marked as if it did.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(src/fiber.c PROPERTIES COMPILE_OPTIONS -fcf-protection=none)
endif()

if(AKIS_TESTS)
  file(GLOB tests CONFIGURE_DEPENDS tests/test_*.c)
  foreach(test IN LISTS tests)
    add_unit_test(${test} aw)
  endforeach()
endif()
