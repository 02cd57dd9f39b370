"""Any method, on a working set of kernels that grows until the certificate accepts its solution.

A sparse norm uses few of the kernels. The others are then read once for each set, and not in
every weight step, and the steps have fewer weights to move. `pricing` says which kernels join
the set, and gives the sources.
"""

from dataclasses import dataclass

import numpy as np

from unimkl.banks.nystroem import Nystroem
from unimkl.banks.part import CHEAP
from unimkl.certificate import judge
from unimkl.problem import Problem
from unimkl.runtime import seconds_left
from unimkl.solution import Status
from unimkl.solvers import pricing
from unimkl.solvers.method import Attempt, Method
from unimkl.solvers.progress import Candidate, Log

# A set takes more steps in all. That pays among `_MANY` kernels that outnumber the examples, or
# among `_SEVERAL` whose products cost as much as reading `_COSTLY` matrices. It is given up once it
# holds `_MOST` of them all.
_MANY = 1000
_SEVERAL = 4 * pricing.FIRST
_COSTLY = 400
_MOST = 0.5
_ROUGH = 0.1  # of the last error, to which a set is solved that is still missing kernels
_FINAL = 0.9  # of tol, to which the last set is solved
_STEPS = 200  # on one set


@dataclass(frozen=True)
class OnKernelSets(Method):
    method: Method

    @property
    def name(self) -> str:
        return self.method.name

    def suits(self, problem: Problem) -> bool:
        if isinstance(problem.bank.parts[0], Nystroem):  # every read is of all its kernels
            return False
        costly = problem.M >= _SEVERAL and problem.bank.cost >= _COSTLY * problem.n**2
        pays = (costly or max(_MANY, problem.n) <= problem.M) and problem.bank.cost >= CHEAP
        return pays and problem.norm.selects(problem.M) and self.method.suits(problem)

    def run(self, problem: Problem, attempt: Attempt, log: Log) -> Status:
        ball = problem.norm.ball(problem.M)
        assert ball is not None
        alpha, theta = attempt.alpha, attempt.theta
        if alpha is None:  # any few kernels leave residuals by which to rank the rest
            held = pricing.first_set(ball, np.random.default_rng(0).random(problem.M))
        else:
            held = pricing.first_set(ball, problem.bank.products(alpha).forms, theta)
        accuracy = _ROUGH
        left = attempt.steps
        while left > 0:
            if len(held) > _MOST * problem.M:
                return Status.STALLED
            own = Log(max(accuracy, _FINAL * log.tol))
            start = Attempt(alpha, None if theta is None else theta[held], min(left, _STEPS))
            status = self.method.run(problem.restricted(held), start, own)
            left -= len(own.history)
            log.adopt(own)

            alpha, beta = own.best.alpha, own.best.beta
            theta = np.zeros(problem.M)
            theta[held] = own.best.theta
            products = problem.bank.products(alpha)
            certificate = judge(problem, products, theta, beta)
            log.add(Candidate(alpha, theta, beta, certificate, products))
            if certificate.error <= log.tol:
                return Status.OPTIMAL
            if status != Status.OPTIMAL or seconds_left() <= 0:
                return status if seconds_left() > 0 else Status.TIME_LIMIT

            missing = certificate.error > 2 * own.best.certificate.error
            accuracy = _ROUGH * min(certificate.error, 1) if missing else 0.0
            staying = pricing.staying(ball, products.forms, theta, held)
            held = np.concatenate([staying, pricing.entering(ball, products.forms, theta, held)])
        return Status.MAX_ITER
