# What `make install` and `make deb` put in place.
include(GNUInstallDirs)

set(MANUAL ${CMAKE_BINARY_DIR}/manual)
install(TARGETS sear)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES package/sear-agent.service DESTINATION lib/systemd/system)

# The manual is written by the program, so the build machine must be able to run it.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_custom_command(OUTPUT ${MANUAL}/_sear
    COMMAND ${CMAKE_SOURCE_DIR}/tools/write-manual ${MANUAL} ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:sear>
    DEPENDS sear tools/write-manual)
  add_custom_target(manual ALL DEPENDS ${MANUAL}/_sear)
  install(DIRECTORY ${MANUAL}/man1 TYPE MAN)
  install(FILES ${MANUAL}/sear DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${MANUAL}/_sear DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The sear project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Linux profiler with the commands and files of perf")
set(CPACK_PACKAGE_DESCRIPTION "It gets whole stacks from programs built without frame pointers,
and says when a profile cannot be trusted.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded on demand, so dpkg-shlibdeps cannot see them.
list(JOIN ON_DEMAND_PACKAGES ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "less, libc6-dbg")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libpython3.11 | libpython3-dev")
include(CPack)
