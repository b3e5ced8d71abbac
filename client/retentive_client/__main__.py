from retentive_client.cli import main

main()
