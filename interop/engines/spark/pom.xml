<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.verbena</groupId>
    <artifactId>engines</artifactId>
    <version>0.2.0</version>
  </parent>

  <artifactId>engines-spark</artifactId>
  <description>A shuffle on Spark</description>

  <dependencies>
    <dependency>
      <groupId>dev.verbena</groupId>
      <artifactId>engines-sockets</artifactId>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-core_2.13</artifactId>
      <version>4.3.0</version>
    </dependency>
  </dependencies>
</project>
