"""A ROS 2 node that turns observations into actions, with no HTTP on the executor's thread.

It publishes an action on `action`, and waits for what came of it on `observation` (both are
std_msgs/String, by name). If advice is late, it publishes the safe action. People answer the
queries in the dashboard's inbox. It needs controller.py beside it.

    python ros2_node.py --ros-args -p experiment:=http://127.0.0.1:8080/v1/experiments/ID -p safe_action:=listen
"""

import time
import uuid
from concurrent.futures import Future

import rclpy
from controller import Advice, Link
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String


class Medusa(Node):
    def __init__(self) -> None:
        super().__init__("medusa")
        self.link = Link(self.declare_parameter("experiment", "").value)
        self.safe_action: str = self.declare_parameter("safe_action", "").value
        self.deadline: float = self.declare_parameter("deadline", 0.2).value
        self.episode, self.step, self.action = uuid.uuid4().hex[:8], 0, self.safe_action
        # A robot that starts after this node still gets the first action.
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.actions = self.create_publisher(String, "action", latched)
        self.create_subscription(String, "observation", self.observe, 10)
        self.timer = self.create_timer(0.005, self.act)
        self.wait_for(self.link.send("POST", "episodes", id=self.episode))

    def wait_for(self, advice: Future[Advice]) -> None:
        self.advice, self.due = advice, time.monotonic() + self.deadline
        self.timer.reset()

    def act(self) -> None:
        if self.advice.done() or time.monotonic() > self.due:
            self.timer.cancel()
            self.action = self.advice.result()["action"] if self.advice.done() else self.safe_action
            self.actions.publish(String(data=self.action))

    def observe(self, message: String) -> None:
        if not self.timer.is_canceled():
            self.get_logger().warning(f"ignored {message.data}, which follows no action")
            return
        stamp = f"{self.get_clock().now().nanoseconds / 1e9:.3f}"  # lets the oracle find the moment in a bag
        report = {"step": self.step, "action": self.action, "observation": message.data, "time": stamp}
        self.wait_for(self.link.send("POST", f"episodes/{self.episode}/observations", **report))
        self.step += 1


if __name__ == "__main__":
    rclpy.init()
    node = Medusa()
    try:
        rclpy.spin(node)
    except KeyboardInterrupt:
        pass
    finally:
        node.link.close()
