# A stub of a Slicer build tree. As in the real one, a macro copies the listed scripts and installs their whole destination.
set(Slicer_QTSCRIPTEDMODULES_LIB_DIR lib/qt-scripted-modules)
set(Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR modules)
foreach(script Slicer_USE_FILE Slicer_EXTENSION_GENERATE_CONFIG Slicer_EXTENSION_CPACK)
  set(${script} ${CMAKE_BINARY_DIR}/empty.cmake)
endforeach()
file(TOUCH ${CMAKE_BINARY_DIR}/empty.cmake)

function(ctkMacroCompilePythonScript)
  cmake_parse_arguments(MY NO_INSTALL_SUBDIR "TARGET_NAME;SOURCE_DIR;DESTINATION_DIR;INSTALL_DIR" SCRIPTS ${ARGN})
  foreach(script IN LISTS MY_SCRIPTS)
    configure_file(${MY_SOURCE_DIR}/${script} ${MY_DESTINATION_DIR}/${script} COPYONLY)
  endforeach()
  if(MY_NO_INSTALL_SUBDIR)
    string(APPEND MY_DESTINATION_DIR /)
  endif()
  install(DIRECTORY ${MY_DESTINATION_DIR} DESTINATION ${MY_INSTALL_DIR})
endfunction()

function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MY WITH_GENERIC_TESTS NAME SCRIPTS ${ARGN})
  ctkMacroCompilePythonScript(
    SCRIPTS ${MY_SCRIPTS}
    SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}
    DESTINATION_DIR ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}
    INSTALL_DIR ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}
    NO_INSTALL_SUBDIR
    )
endfunction()
