from llm_lattice_tui.cli import main

main()
