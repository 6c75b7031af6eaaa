from mlirguard.cli import main

main()
