<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.verbena</groupId>
    <artifactId>engines</artifactId>
    <version>0.2.0</version>
  </parent>

  <artifactId>engines-sockets</artifactId>
  <description>Echoes on the JDK's sockets, and what the other programs share</description>
</project>
