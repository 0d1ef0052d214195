"""A robot that keeps its own pace: stop the service in mid-run, and it carries on and loses no step.

It plays Tiger against a simulated world, and answers the queries itself.

    python controller.py [URL]       # the key, if one is needed, goes in MEDUSA_KEY
"""

import sys
import time

import medusa

tiger = medusa.Model.world("tiger")
experiment = medusa.Experiment(
    tiger, name="tiger", budget=20, url=sys.argv[1] if sys.argv[1:] else "http://127.0.0.1:8080"
)
world = medusa.Simulator(tiger, steps=50)

with medusa.Controller(str(experiment.url), f"outbox-{experiment.id}", deadline=0.05) as controller:
    for number in range(10):
        world.reset()
        episode, total, offline = controller.start_episode(), 0.0, 0
        while not episode.done:
            if episode.advice.query:
                episode.answer(world.state)
            heard, reward, ended, cut_off, _ = world.step(episode.advice.action)
            time.sleep(0.01)  # a real action takes time
            advice = episode.report(heard, reward=reward, done=ended or cut_off)
            total, offline = total + reward, offline + advice.offline
        print(f"episode {number}: reward {total:.0f}, {offline} steps offline", flush=True)
    controller.flush()
