"""`pgzoo check`: does a part, or an environment, behave as pgzoo expects?"""
