<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <!-- It has no parent, whose choice of other libraries would reach its users. -->
  <groupId>dev.verbena</groupId>
  <artifactId>verbena-bom</artifactId>
  <version>0.2.0</version>
  <packaging>pom</packaging>
  <description>One version for all of Verbena's libraries</description>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>dev.verbena</groupId>
        <artifactId>verbena-core</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.verbena</groupId>
        <artifactId>verbena-iwarp</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.verbena</groupId>
        <artifactId>verbena-roce</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.verbena</groupId>
        <artifactId>verbena-rdma-core</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.verbena</groupId>
        <artifactId>verbena-soft</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.verbena</groupId>
        <artifactId>verbena-common</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.verbena</groupId>
        <artifactId>verbena-nfs</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.verbena</groupId>
        <artifactId>verbena-iser</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.verbena</groupId>
        <artifactId>verbena-sdp</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.verbena</groupId>
        <artifactId>verbena-ipoib</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.verbena</groupId>
        <artifactId>verbena-testkit</artifactId>
        <version>${project.version}</version>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <!-- "mvn spotless:apply" visits every module, and has to find the plugin in each. -->
  <build>
    <pluginManagement>
      <plugins>
        <plugin>
          <groupId>com.diffplug.spotless</groupId>
          <artifactId>spotless-maven-plugin</artifactId>
          <version>3.11.0</version>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>
</project>
