slicerMacroBuildScriptedModule(
  NAME LiverLevelSet
  SCRIPTS LiverLevelSet.py
  RESOURCES Resources/Icons/LiverLevelSet.png
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT LiverLevelSet.py)
endif()
