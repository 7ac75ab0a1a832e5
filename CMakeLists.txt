cmake_minimum_required(VERSION 3.20.6...3.28)

project(ShapePrior)

# Slicer requires the three addresses. They are placeholders until the project has a public home.
set(EXTENSION_HOMEPAGE "https://example.invalid/ShapePrior")
set(EXTENSION_ICONURL "https://example.invalid/ShapePrior/Resources/ShapePrior.png")
set(EXTENSION_SCREENSHOTURLS "https://example.invalid/ShapePrior/Resources/Screenshots/liver-result.png")
set(EXTENSION_CONTRIBUTORS "The ShapePrior contributors")
set(EXTENSION_DESCRIPTION "Segments the liver in CT and the hippocampus in MRI on a CPU, and learns other organs from about twenty labelled scans. Research software, not a medical device.")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE.txt")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

if(Slicer_VERSION AND Slicer_VERSION VERSION_LESS 5.10)
  message(FATAL_ERROR "ShapePrior needs Slicer 5.10 or later.")
endif()

add_subdirectory(shapeprior)
add_subdirectory(LiverLevelSet)
add_subdirectory(MedialBallShapeSpace)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
