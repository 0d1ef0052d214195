"""A ROS 2 node that turns observations into actions by a deadline, with or without the network.

It publishes an action on `action`, and waits for what came of it on `observation` (both are
std_msgs/String, by name). People answer the queries in the dashboard's inbox.

    python ros2_node.py --ros-args -p experiment:=http://127.0.0.1:8080/v1/experiments/ID
"""

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

import medusa


class Medusa(Node):
    def __init__(self) -> None:
        super().__init__("medusa")
        self.controller = medusa.Controller(
            self.declare_parameter("experiment", "").value,
            self.declare_parameter("folder", "medusa-outbox").value,
            deadline=self.declare_parameter("deadline", 0.2).value,
        )
        self.episode: medusa.Episode | None = None
        # Subscribers of either durability can match this one.
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.actions = self.create_publisher(String, "action", latched)
        self.create_subscription(String, "observation", self.observe, 10)
        self.timer = self.create_timer(0.5, self.begin)
        self.has_listener = False

    def begin(self) -> None:
        """A subscriber with default QoS gets nothing from before it was matched, so the first action waits for one.

        It then waits one more tick, since the subscriber's own side of the match may come later.
        """
        had_listener, self.has_listener = self.has_listener, self.actions.get_subscription_count() > 0
        if had_listener and self.has_listener:
            self.timer.cancel()
            self.episode = self.controller.start_episode(time=self.stamp())
            self.actions.publish(String(data=self.episode.advice.action))

    def observe(self, message: String) -> None:
        if self.episode is None:
            self.get_logger().warning(f"ignored {message.data}, which follows no action")
            return
        try:
            advice = self.episode.report(message.data, time=self.stamp())
        except medusa.InputError as error:
            self.get_logger().error(f"took the observation for missing: {error}")
            advice = self.episode.report(time=self.stamp())
        self.actions.publish(String(data=advice.action))
        if trouble := self.controller.trouble:
            self.get_logger().warning(trouble, throttle_duration_sec=10)

    def stamp(self) -> str:
        """Lets the oracle find the moment in a bag."""
        return f"{self.get_clock().now().nanoseconds / 1e9:.3f}"


if __name__ == "__main__":
    rclpy.init()
    node = Medusa()
    with node.controller:
        try:
            rclpy.spin(node)
        except (KeyboardInterrupt, ExternalShutdownException):
            pass
