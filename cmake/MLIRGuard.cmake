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
  set(tool "${GATE_OPT}")
  if(GATE_OPT MATCHES "^[A-Za-z0-9_.:+-]+$")
    # Asked when the build is generated, so the target may be defined after this call.
    set(is_target "$<TARGET_EXISTS:${GATE_OPT}>")
    set(tool "$<${is_target}:$<TARGET_FILE:${GATE_OPT}>>$<$<NOT:${is_target}>:${GATE_OPT}>")
  endif()
  if(GATE_OPT)
    list(APPEND command --opt "${tool}")
  endif()

  add_custom_target(${name} COMMAND ${command}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" USES_TERMINAL VERBATIM)
  add_test(NAME ${name} COMMAND ${command} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  if(GATE_OPT OR GATE_DEPENDS)
    # A command that names a target's file depends on that target.
    add_custom_target(${name}-tools COMMAND "${CMAKE_COMMAND}" -E true "${tool}" VERBATIM)
    if(GATE_DEPENDS)
      add_dependencies(${name}-tools ${GATE_DEPENDS})
    endif()
    add_dependencies(${name} ${name}-tools)
    add_test(NAME ${name}-build
      COMMAND "${CMAKE_COMMAND}" --build "${CMAKE_BINARY_DIR}" --config $<CONFIG> --target ${name}-tools)
    set_tests_properties(${name}-build PROPERTIES FIXTURES_SETUP ${name}-tools RUN_SERIAL TRUE)
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED ${name}-tools)
  endif()
endfunction()
