"""Ranks that follow one chain in step and divide its likelihood evaluations among them."""

import math
from typing import NamedTuple

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.jit.compiling import call, helper
from hpcvp.sampling.density import Density, log_likelihood
from hpcvp.sampling.prior import log_prior


class Team(NamedTuple):
    """With the addresses of C functions like MPI_Allgather and MPI_Allreduce, and the handles that they take."""

    member: int = 0
    size: int = 1
    allgather: int = 0
    allreduce: int = 0
    communicator: int = 0
    double: int = 0
    addition: int = 0


@helper
def add_up(team: Team, sent: Floats, received: Floats) -> None:
    arguments = sent.ctypes.data, received.ctypes.data, len(sent), team.double, team.addition, team.communicator
    call(team.allreduce, arguments, np.int32(0))


def new_mailbox(team: Team, points: int) -> Floats:
    """Row 0 is sent; the others receive."""
    return np.zeros((team.size + 1, -(-points // team.size)))


@helper
def evaluate_all(
    density: Density, team: Team, points: Floats, likelihoods: Floats, posteriors: Floats, mailbox: Floats
) -> None:
    """Log-likelihood and log-posterior of each row of `points`. Those outside the prior cost nothing."""
    turn = 0
    for k in range(len(points)):
        posteriors[k] = log_prior(density.prior, points[k])
        if posteriors[k] > -math.inf:
            if turn % team.size == team.member:
                mailbox[0, turn // team.size] = log_likelihood(density, points[k])
            turn += 1
    if team.size > 1 and turn > 0:
        count = mailbox.shape[1]
        sent = mailbox[0].ctypes.data
        received = mailbox[1].ctypes.data
        call(team.allgather, (sent, count, team.double, received, count, team.double, team.communicator), np.int32(0))
    turn = 0
    for k in range(len(points)):
        if posteriors[k] > -math.inf:
            likelihoods[k] = mailbox[1 + turn % team.size if team.size > 1 else 0, turn // team.size]
            posteriors[k] += likelihoods[k]
            turn += 1
