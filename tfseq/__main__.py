from tfseq.cli import main

main()
