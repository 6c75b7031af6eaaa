# mlirguard_add_gate(<name> [CONFIG <file>] [OPT <target or program>] [DEPENDS <target>...] [ARGS <flag>...])
#
# Adds a build target and a CTest test, both called <name>, that run `mlirguard gate`. Both first
# build OPT and DEPENDS (plug-ins, say), so neither ever judges yesterday's compiler.
function(mlirguard_add_gate name)
  cmake_parse_arguments(PARSE_ARGV 1 GATE "" "CONFIG;OPT" "DEPENDS;ARGS")
  if(GATE_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "mlirguard_add_gate: unknown arguments: ${GATE_UNPARSED_ARGUMENTS}")
  endif()

  set(command "${MLIRGUARD_EXECUTABLE}" gate ${GATE_ARGS})
  if(GATE_CONFIG)
    get_filename_component(config "${GATE_CONFIG}" ABSOLUTE)
    list(APPEND command --config "${config}")
  endif()
  if(GATE_OPT AND TARGET "${GATE_OPT}")
    list(APPEND command --opt "$<TARGET_FILE:${GATE_OPT}>")
    get_target_property(imported "${GATE_OPT}" IMPORTED)
    if(NOT imported)
      list(APPEND GATE_DEPENDS "${GATE_OPT}")
    endif()
  elseif(GATE_OPT)
    list(APPEND command --opt "${GATE_OPT}")
  endif()

  add_custom_target(${name} COMMAND ${command}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" USES_TERMINAL VERBATIM)
  add_test(NAME ${name} COMMAND ${command} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  if(GATE_DEPENDS)
    add_dependencies(${name} ${GATE_DEPENDS})
    add_test(NAME ${name}-build
      COMMAND "${CMAKE_COMMAND}" --build "${CMAKE_BINARY_DIR}" --config $<CONFIG> --target ${GATE_DEPENDS})
    set_tests_properties(${name}-build PROPERTIES FIXTURES_SETUP ${name}-tools RUN_SERIAL TRUE)
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED ${name}-tools)
  endif()
endfunction()
