"""NewtonBench's simple and complex systems, which show a law only through what follows from it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from drybench.errors import ExperimentError

Law = Callable[..., np.ndarray]
"""Takes the law's variables in order."""
Query = Mapping[str, Any]
Columns = dict[str, Any]
System = Callable[[Law, Query, np.random.Generator], Columns]

POINTS = 20
_LIGHT_SPEED = 3e8


def _times(query: Query) -> np.ndarray:
    steps = query["duration"] / query["time_step"]
    if not 1 <= steps < np.inf:
        raise ExperimentError("time_step must be above 0 and at most the duration")
    return np.arange(int(min(steps, POINTS))) * query["time_step"]


def _verlet(
    acceleration: Callable[[Any, float], Any], position: Any, velocity: Any, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Positions and velocities at these times. Within a step, the time is held at its start."""
    path = [(position, velocity)]
    for time in times[:-1]:
        step = times[1]
        before = acceleration(position, time)
        position = position + velocity * step + before * step**2 / 2
        velocity = velocity + before * step / 2 + acceleration(position, time) * step / 2
        path.append((position, velocity))
    positions, velocities = zip(*path, strict=True)
    return np.array(positions), np.array(velocities)


def _pull(law: Law, query: Query) -> Callable[[Any, float], Any]:
    def acceleration(position: Any, time: float) -> Any:
        distance = np.linalg.norm(position)
        return -law(query["mass1"], query["mass2"], distance) / query["mass2"] * position / distance

    return acceleration


def _fall(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    times = _times(query)
    positions, velocities = _verlet(_pull(law, query), query["distance"], query["initial_velocity"], times)
    return {"time": times, "position": positions, "velocity": velocities}


def _orbit(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    times = _times(query)
    start = np.array([query["distance"], 0]), np.array([0, query["initial_velocity"]])
    positions, velocities = _verlet(_pull(law, query), *start, times)
    names = ("position_x", "position_y", "velocity_x", "velocity_y")
    return {"time": times} | dict(zip(names, [*positions.T, *velocities.T], strict=True))


def _repulsion(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    times, position, velocities = _times(query), query["distance"], [0.0]
    for time in times[1:]:
        force = law(query["q1"] * np.exp(-time / 10), query["q2"] * np.exp(-time / 5), abs(position))
        velocities.append(velocities[-1] + force / query["m2"] * query["time_step"])
        position = position + velocities[-1] * query["time_step"]
    return {"time": times, "velocity": np.array(velocities)}


def _kinetic_energy(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    motion = _repulsion(law, query, rng)
    return {"time": motion["time"], "kinetic_energy": query["m2"] * motion["velocity"] ** 2 / 2}


def _wires(law: Law, query: Query, times: np.ndarray, modulation: Callable[[float], float]) -> Columns:
    def acceleration(position: Any, time: float) -> Any:
        current = query["current1"] * modulation(time)
        force = law(abs(current), query["current2"], abs(position))
        return -np.sign(current) * force / query["mass_wire"]

    positions, velocities = _verlet(acceleration, query["distance"], query["initial_velocity"], times)
    return {"time": times, "position": positions, "velocity": velocities}


def _steady_wires(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    return _wires(law, query, _times(query), lambda time: 1.0)


def _alternating_wires(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    return _wires(law, query, np.linspace(0, 0.02, POINTS), lambda time: np.sin(2 * np.pi * 50 * time))


def _slab(law: Law, query: Query) -> tuple[np.ndarray, np.ndarray]:
    """Depths in the slab, and y x/(k A) at each."""
    depths = np.linspace(0, query["d"], POINTS)
    return depths, law(query["k"], query["A"], query["delta_T"], query["d"]) * depths / (query["k"] * query["A"])


def _temperature_profile(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    depths, drops = _slab(law, query)
    return {"x": depths, "T": query["delta_T"] - drops}


def _heat_flux(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    depths, drops = _slab(law, query)
    temperatures = query["delta_T"] * np.exp(-drops / query["delta_T"])
    return {"x": depths, "heat_flux": -query["k"] * np.gradient(temperatures, depths[1])}


def _light_speeds(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    indices = _LIGHT_SPEED / query["speed_medium1"], _LIGHT_SPEED / query["speed_medium2"]
    return {"refraction_angle": law(*indices, query["angle1"])}


def _three_media(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    return {"final_refraction_angle": law(query["n2"], query["n3"], law(query["n1"], query["n2"], query["angle1"]))}


def _activity(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    times = np.linspace(0, query["t"], POINTS)
    return {"time": times, "measured_activity": 0.7 * law(query["N0"], query["lambda_constant"], times)}


def _isotope_ratio(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    times = np.linspace(0, query["t"], POINTS)
    first, second = (law(query[f"N0{isotope}"], query[f"lambda_{isotope}"], times) for isotope in "ab")
    return {"time": times, "ratio": np.where(second < 1e-10, np.nan, first / second)}


def _period(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    return {"period": 2 * np.pi / law(query["k"], query["m"], query["b"])}


def _oscillation(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    phases = np.linspace(0, 4 * np.pi, POINTS)
    times = phases / law(query["k"], query["m"], query["b"])
    return {"time": times, "amplitude": query["initial_amplitude"] * np.exp(-3 * times) * np.cos(phases)}


def _transmission(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    return {"intensity_ratio": law(query["I_0"], query["theta"]) / query["I_0"]}


def _two_polarisers(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    return {"intensity_difference": law(law(query["I_0"], query["theta"]), query["theta"]) - query["I_0"]}


def _echo(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    return {"time": 2 * query["distance"] / law(query["gamma"], query["T"], query["M"])}


def _resonance(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    quarter_wave = law(query["gamma"], query["T"], query["M"]) / (4 * query["driving_frequency"])
    first, second = np.maximum(0, np.array([1, 3]) * quarter_wave - 0.3 * query["tube_diameter"])
    return {"first_resonance_length": first, "second_resonance_length": second}


def _launch_energy(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    return {"net_energy": law(query["x"]) * (1 + 0.4 * query["x"] / query["m"])}


def _launch_speed(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    return {"velocity": np.sqrt(2 * law(query["x"]) / query["m"]) * np.exp(-query["x"] / 0.02)}


def _radiance(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    return {"spectral_radiance": law(query["omega"], query["T"]) * query["omega"] ** 3}


def _band_power(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    from scipy.integrate import quad

    centre, half = query["center_frequency"], query["bandwidth"] / 2
    if half >= centre:
        raise ExperimentError("bandwidth must be less than twice center_frequency")
    # With full_output, a hard integral gives its best estimate without a warning.
    found = quad(
        lambda omega: law(omega, query["T"]) * np.float64(omega) ** 3, centre - half, centre + half, full_output=1
    )
    return {"total_power": found[0]}


def _usable_power(heat: np.ndarray, query: Query, rng: np.random.Generator) -> np.ndarray:
    return (1 - rng.uniform(0.18, 0.22)) * heat / (query["m"] * query["c"] / 100)


def _power_split(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    power = _usable_power(law(query["m"], query["c"], query["delta_T"]), query, rng)
    shares = rng.uniform(0.1, 0.8, 3)
    return dict(zip(("P_cond", "P_conv", "P_rad"), power * shares / shares.sum(), strict=True))


def _light_bulbs(law: Law, query: Query, rng: np.random.Generator) -> Columns:
    first, second = law(query["m"], query["c"] * np.array([1, rng.uniform(0.7, 1.2)]), query["delta_T"])
    return {"light_bulbs": _usable_power(abs(first - second), query, rng)}


SYSTEMS: dict[str, dict[str, System]] = {
    topic: {"simple": simple, "complex": complex_}
    for topic, (simple, complex_) in {
        "m0_gravity": (_fall, _orbit),
        "m1_coulomb_force": (_repulsion, _kinetic_energy),
        "m2_magnetic_force": (_steady_wires, _alternating_wires),
        "m3_fourier_law": (_temperature_profile, _heat_flux),
        "m4_snell_law": (_light_speeds, _three_media),
        "m5_radioactive_decay": (_activity, _isotope_ratio),
        "m6_underdamped_harmonic": (_period, _oscillation),
        "m7_malus_law": (_transmission, _two_polarisers),
        "m8_sound_speed": (_echo, _resonance),
        "m9_hooke_law": (_launch_energy, _launch_speed),
        "m10_be_distribution": (_radiance, _band_power),
        "m11_heat_transfer": (_power_split, _light_bulbs),
    }.items()
}
