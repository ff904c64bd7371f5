from traced_suite import suite as suite
