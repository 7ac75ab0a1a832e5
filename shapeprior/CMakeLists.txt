# The whole package ships, with its bundled models and any other data beside the code.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "*")
list(FILTER files EXCLUDE REGEX "(^|/)(__pycache__/|\\.|CMakeLists\\.txt$)")

set(scripts ${files})
list(FILTER scripts INCLUDE REGEX "\\.py$")
set(resources ${files})
list(FILTER resources EXCLUDE REGEX "\\.py$")

slicerMacroBuildScriptedModule(
  NAME ShapePriorPackage
  SCRIPTS ${scripts}
  RESOURCES ${resources}
  WITH_SUBDIR
  )
