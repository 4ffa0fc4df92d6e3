"""The agent models of samples/ at their large sizes, in Mesa, for groups/mesa.lua.

Given a model's name and a seed, it prints the seconds from making the model to its last step, and then a figure of the
result. The models collect no data on the way, and keep a cell's state in a property layer and not in an agent.
"""

import sys
import time

import numpy as np
from mesa import Model
from mesa.discrete_space import CellAgent, OrthogonalMooreGrid
from mesa.experimental.continuous_space import ContinuousSpace, ContinuousSpaceAgent


class Trader(CellAgent):
    def __init__(self, model, cell):
        super().__init__(model)
        self.cell, self.coins = cell, 1

    def step(self):
        self.cell = self.cell.neighborhood.select_random_cell()
        if self.coins > 0:
            others = [agent for agent in self.cell.agents if agent is not self]
            if others:
                self.random.choice(others).coins += 1
                self.coins -= 1


class Boltzmann(Model):
    STEPS = 10

    def __init__(self, seed):
        super().__init__(seed=seed)
        self.grid = OrthogonalMooreGrid((100, 100), random=self.random)
        for _ in range(10000):
            Trader(self, self.grid.all_cells.select_random_cell())

    def step(self):
        self.agents.shuffle_do("step")

    def figure(self):
        coins = np.sort(self.agents.get("coins"))
        return (2 * np.arange(1, len(coins) + 1) - len(coins) - 1) @ coins / (len(coins) * coins.sum())


class Resident(CellAgent):
    def __init__(self, model, group):
        super().__init__(model)
        self.cell, self.group = model.grid.select_random_empty_cell(), group

    def step(self):
        alike = sum(other.group == self.group for other in self.cell.get_neighborhood(radius=2).agents)
        if alike >= 8:
            self.model.happy += 1
        else:
            self.cell = self.model.grid.select_random_empty_cell()


class Schelling(Model):
    STEPS = 20

    def __init__(self, seed):
        super().__init__(seed=seed)
        self.grid = OrthogonalMooreGrid((100, 100), capacity=1, random=self.random)
        for number in range(8000):
            Resident(self, number % 2)

    def step(self):
        self.happy = 0
        self.agents.shuffle_do("step")

    def figure(self):
        return self.happy


class Animal(CellAgent):
    def __init__(self, model, cell, energy):
        super().__init__(model)
        self.cell, self.energy = cell, energy

    def step(self):
        self.cell = self.cell.neighborhood.select_random_cell()
        self.energy -= 1
        self.feed()
        if self.energy <= 0:
            self.remove()
        elif self.random.random() < self.BREEDING:
            self.energy /= 2
            type(self)(self.model, self.cell, self.energy)


class Sheep(Animal):
    MEAL, BREEDING = 5, 0.4

    def feed(self):
        if self.cell.wait == 0:
            self.cell.wait = Wolves.DELAY
            self.energy += self.MEAL


class Wolf(Animal):
    MEAL, BREEDING = 13, 0.2

    def feed(self):
        sheep = [agent for agent in self.cell.agents if isinstance(agent, Sheep)]
        if sheep:
            self.random.choice(sheep).remove()
            self.energy += self.MEAL


class Wolves(Model):
    STEPS, DELAY = 100, 10

    def __init__(self, seed):
        super().__init__(seed=seed)
        self.grid = OrthogonalMooreGrid((100, 100), random=self.random)
        self.wait = self.grid.create_property_layer("wait", 0, int).data
        self.wait[:] = self.rng.integers(1, self.DELAY + 1, (100, 100)) * (self.rng.random((100, 100)) < 0.5)
        for kind, count in ((Sheep, 1000), (Wolf, 500)):
            for _ in range(count):
                kind(self, self.grid.all_cells.select_random_cell(), self.random.randint(1, 2 * kind.MEAL))

    def step(self):
        self.agents_by_type[Sheep].shuffle_do("step")
        self.agents_by_type[Wolf].shuffle_do("step")
        self.wait[self.wait > 0] -= 1

    def figure(self):
        return len(self.agents_by_type[Sheep])


class Bird(ContinuousSpaceAgent):
    COHERE, SEPARATE, MATCH, TOO_NEAR, SIGHT = 0.03, 0.015, 0.05, 1, 15

    def __init__(self, model):
        super().__init__(model.space, model)
        self.position, self.velocity = model.rng.random(2) * model.space.size, model.rng.uniform(-1, 1, 2)

    def step(self):
        others, distances = self.get_neighbors_in_radius(self.SIGHT)
        if others:
            offsets = self.space.calculate_difference_vector(self.position, agents=others)
            pulls = self.COHERE - self.SEPARATE * (distances < self.TOO_NEAR)
            turn = pulls @ offsets + self.MATCH * np.sum([other.velocity for other in others], axis=0)
            self.velocity += turn / len(others)
        self.velocity /= np.linalg.norm(self.velocity)
        self.position += self.velocity


class Flocking(Model):
    STEPS = 100

    def __init__(self, seed):
        super().__init__(seed=seed)
        self.space = ContinuousSpace([[0, 150], [0, 150]], torus=True, random=self.random, n_agents=400)
        for _ in range(400):
            Bird(self)

    def step(self):
        self.agents.shuffle_do("step")

    def figure(self):
        return np.linalg.norm(np.mean(self.agents.get("velocity"), axis=0))


kind = {"boltzmann": Boltzmann, "schelling": Schelling, "wolves": Wolves, "flocking": Flocking}[sys.argv[1]]
start = time.perf_counter()
model = kind(int(sys.argv[2]))
for _ in range(kind.STEPS):
    model.step()
print(time.perf_counter() - start, model.figure())
