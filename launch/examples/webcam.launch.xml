<!-- A USB webcam. In the window, tick the mouse box and click two corners of the target. -->
<launch>
  <arg name="image" default="/camera/image_raw"/>
  <arg name="debug.max_bytes_per_s" default="0"/>
  <!-- Fails before anything has started, if a package is missing. -->
  <let name="needed" value="$(find-pkg-prefix usb_cam) $(find-pkg-prefix rqt_image_view)"/>
  <include file="$(find-pkg-share ckst_ros)/launch/tracker.launch.py"/>
  <node pkg="usb_cam" exec="usb_cam_node_exe" namespace="camera">
    <param name="frame_id" value="camera_optical_frame"/>
  </node>
  <node pkg="rqt_image_view" exec="rqt_image_view" args="/ckst_tracker/debug_image"/>
</launch>
