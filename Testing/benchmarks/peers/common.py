"""The command line that the peer benchmarks share."""

import argparse


def create_peer_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cores", dest="core_count", type=int, default=1, help="cores for each side (default: 1)")
    return parser
