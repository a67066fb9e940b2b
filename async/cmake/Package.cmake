# What `cmake --install` puts beside the libraries. No file names the prefix, so it can be moved.
include(CMakePackageConfigHelpers)

install(DIRECTORY include/aw DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# A static link needs these too, and the system lacks those that ./dev had to build.
foreach(name llhttp yyjson)
  if(EXISTS ${PROJECT_SOURCE_DIR}/.deps/lib/lib${name}.a)
    install(FILES ${PROJECT_SOURCE_DIR}/.deps/lib/lib${name}.a
            DESTINATION ${CMAKE_INSTALL_LIBDIR} RENAME libaw-${name}.a)
    string(APPEND AW_STATIC_NEEDS "-law-${name} ")
  else()
    string(APPEND AW_STATIC_NEEDS "-l${name} ")
  endif()
endforeach()
string(APPEND AW_STATIC_NEEDS "-luv -lcurl -lcrypto -lm -pthread")

file(RELATIVE_PATH AW_LIB_TO_INCLUDE ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/aw.pc.in aw.pc @ONLY)
configure_file(cmake/aw-config.cmake.in aw-config.cmake @ONLY)
write_basic_package_version_file(aw-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/aw.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/aw-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/aw-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/aw)
