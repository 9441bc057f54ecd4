<!-- Run on each camera's machine, as camera:=front, camera:=rear and so on. -->
<launch>
  <arg name="camera" description="The namespace that holds this camera's image_raw."/>
  <arg name="image" default="image_raw"/>
  <include file="$(find-pkg-share ckst_ros)/launch/tracker.launch.py">
    <arg name="namespace" value="$(var camera)"/>
  </include>
</launch>
