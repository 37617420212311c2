import sys

from gauge3d_cli.main import main

sys.exit(main())
