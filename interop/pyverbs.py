"""Runs rdma-core's tests that the arguments name, from their folder, and prints the name of each that passes."""
import sys
import unittest

sys.path[:0] = [".", ".."]
from args_parser import parser  # noqa: E402


class Result(unittest.TextTestResult):
    def addSuccess(self, test):
        super().addSuccess(test)
        print("passed", test.id(), flush=True)


names, sys.argv[1:] = sys.argv[1:], []
parser.parse_args()
suite = unittest.defaultTestLoader.loadTestsFromNames(names)
sys.exit(not unittest.TextTestRunner(verbosity=0, resultclass=Result).run(suite).wasSuccessful())
