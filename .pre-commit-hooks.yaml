- id: mlirguard-gate
  name: mlirguard gate
  description: Check the configured corpus against its baseline.
  entry: mlirguard gate
  language: python
  pass_filenames: false
  always_run: true
- id: mlirguard-check
  name: mlirguard check
  description: Check the changed modules.
  entry: mlirguard check
  language: python
  files: \.mlir$
  require_serial: true
