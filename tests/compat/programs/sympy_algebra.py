import sympy

x = sympy.Symbol("x")
print(sympy.solve(x**2 - 2), sympy.integrate(x * sympy.exp(x)))
sympy.pprint(sympy.sqrt(x) / 2)
