<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.verbena</groupId>
    <artifactId>verbena-parent</artifactId>
    <version>0.2.0</version>
  </parent>

  <artifactId>verbena-core</artifactId>
  <description>Verbs, the connection manager, Connection and the provider SPI</description>

  <properties>
    <maven.javadoc.skip>false</maven.javadoc.skip>
  </properties>
</project>
