slicerMacroBuildScriptedModule(
  NAME MedialBallShapeSpace
  SCRIPTS MedialBallShapeSpace.py
  RESOURCES Resources/Icons/MedialBallShapeSpace.png
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT MedialBallShapeSpace.py)
endif()
