# Files are globbed at each build, so that none can be omitted.
set(destination ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR})
set(core ${PROJECT_SOURCE_DIR}/core)

file(GLOB_RECURSE module_scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py)
slicerMacroBuildScriptedModule(NAME LocalShapeSeg SCRIPTS ${module_scripts} WITH_GENERIC_TESTS)

file(GLOB_RECURSE core_scripts CONFIGURE_DEPENDS RELATIVE ${core} ${core}/localshapeseg/*.py)
ctkMacroCompilePythonScript(
  TARGET_NAME LocalShapeSegCore
  SCRIPTS "${core_scripts}"
  SOURCE_DIR ${core}
  DESTINATION_DIR ${destination}
  INSTALL_DIR ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}
  NO_INSTALL_SUBDIR
  )

# Both macros install the whole destination, and with it what is copied there.
function(copy_data_files directory)
  list(TRANSFORM ARGN PREPEND ${directory}/)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${directory} ${ARGN})
  list(FILTER files EXCLUDE REGEX "\\.pyc?$")
  foreach(file IN LISTS files)
    configure_file(${directory}/${file} ${destination}/${file} COPYONLY)
  endforeach()
endfunction()

copy_data_files(${core} localshapeseg/*)
copy_data_files(${PROJECT_SOURCE_DIR} Resources/*)
configure_file(${PROJECT_SOURCE_DIR}/pyproject.toml ${destination}/pyproject.toml COPYONLY) # packages.py reads its dependencies

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT LocalShapeSeg.py)
endif()
