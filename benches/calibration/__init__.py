"""Checks, on random problems with exact answers, that error bars cover at their stated rate.

``benches.calibration.kinds.build("chain/7")`` gives one problem, and its ``call(seed)`` one result.
"""
